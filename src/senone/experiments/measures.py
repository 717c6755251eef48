"""What a sweep measures at each point: the columns of its results, and their headings."""

MEASURES = {
    "wer": "WER, %",
    "wer_low": "WER at least, %",
    "wer_high": "WER at most, %",
    "difference": "WER less the baseline's",
    "difference_low": "Difference at least",
    "difference_high": "Difference at most",
    "p": "p",
    "correct": "Correct, %",
    "accuracy": "Accuracy, %",
    "ser": "Sentence errors, %",
    "sentence_accuracy": "Sentences right, %",
    "ler": "Letter errors, %",
    "utterances": "Utterances",
    "words": "Words",
    "substitutions": "Substitutions",
    "deletions": "Deletions",
    "insertions": "Insertions",
    "train_likelihood": "Training log likelihood",
    "test_likelihood": "Test log likelihood",
    "dimensions": "Dimensions",
    "senones": "Senones",
    "gaussians": "Gaussians",
    "parameters": "Parameters",
    "perplexity": "Perplexity",
    "unknown_words": "Unknown words, %",
    "lm_weight": "LM weight",
    "word_penalty": "Word penalty",
    "train_seconds": "Training, CPU s",
    "decode_seconds": "Decoding, CPU s",
}


def decimals_of(name: str) -> int:
    """How many a measure is shown with, unless it is a count."""
    return 2 if name.endswith("likelihood") else 1


def heading(name: str, phones: bool) -> str:
    """Of a measure, in terms of words or of phones. Any other name stands for itself."""
    text = MEASURES.get(name, name)
    return text.replace("WER", "PER").replace("Word", "Phone") if phones else text
