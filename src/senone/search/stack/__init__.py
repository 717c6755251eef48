"""The stack decoder, which keeps the acoustic search apart from the language model."""

from senone.search.stack.decoder import StackDecoder, variant_symbols
