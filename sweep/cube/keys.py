"""The keys of a cube's files. They belong to the format, so they are the same in any storage."""

import re

NODE = "zarr.json"
"""The file that describes a Zarr group or array."""

LEDGER = "ledger"
LOCK = f"{LEDGER}/writer.lock"
TILES = f"{LEDGER}/tiles"

MANIFEST = f"{LEDGER}/manifest.json"
"""The root's attributes hold a copy, but xarray replaces those when it adds a variable."""

FINISHED = f"{LEDGER}/finished"
"""Names the last goal that every tile has met, so that a reader need not ask each of them."""

STAGED = f"{LEDGER}/staged"
"""Where a commit's parts wait until its record is written."""

GROWING, GROWN = f"{LEDGER}/growing", f"{LEDGER}/grown"
"""A larger cube while it is built, and its manifest once it counts. See `growth`."""

GIVEN_UP = f"{LEDGER}/given-up"
"""A growth that was stopped, while another one copies from it."""

OWN_CHUNK = re.compile(r"c(\.\d+)+")
ANY_CHUNK = re.compile(r"(c|\d+)([./]\d+)*")  # in any of Zarr's encodings
