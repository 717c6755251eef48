from .batches import Results as Results
from .recogniser import Recogniser as Recogniser
from .system import System as System
from .transcript import Transcript as Transcript
