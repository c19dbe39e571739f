"""Writes each token for Chat.cpp, in order: a byte for its length, and then its own bytes."""

import json
import sys
from pathlib import Path

# The tokenizer's file spells a byte as itself if that is printable, and else as a later character.
printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
others = [byte for byte in range(256) if byte not in printable]
byte_of = {chr(byte): byte for byte in printable}
byte_of |= {chr(256 + number): byte for number, byte in enumerate(others)}

ids = json.loads(Path(sys.argv[1]).read_bytes())["model"]["vocab"]
tokens = [[byte_of[letter] for letter in token] for token in sorted(ids, key=ids.get)]
Path(sys.argv[2]).write_bytes(b"".join(bytes([len(token), *token]) for token in tokens))
