"""`accelerate launch launch/train.py OPTIONS` is `tivgan train OPTIONS`, on as many ranks as the launcher starts."""

import sys

from tivgan.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
