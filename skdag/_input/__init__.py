"""The one input layer: from a user's table to the numbers that the models work on, and back."""

from skdag._input.encoder import TableEncoder
from skdag._input.frames import read_frame, track_columns
from skdag._input.instruments import read_instruments
from skdag._input.names import check_names

__all__ = ["TableEncoder", "check_names", "read_frame", "read_instruments", "track_columns"]
