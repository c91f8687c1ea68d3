"""Loads mutated files under caps on memory and processor time, and prints the outcomes as JSON.

python tests/stress/fuzzing.py FOLDER COUNT

The file that crashed the process, if one did, is the newest in the folder.
"""

import json
import resource
import signal
import sys
import traceback
from collections import Counter
from itertools import islice
from pathlib import Path
from random import Random

from mutating import FORMATS

import symgraph as sg

MOST_BYTES = 2 << 30
MOST_SECONDS = 3  # of processor time for one file, so that a busy machine changes nothing


class TooSlow(BaseException):
    pass


def interrupt(*_):
    raise TooSlow


def outcome(load, path):
    signal.setitimer(signal.ITIMER_PROF, MOST_SECONDS)
    try:
        load(path)
    except sg.SymgraphError:
        return "refused"
    except BaseException as error:  # a panic in a Rust library is no Exception
        frames = traceback.extract_tb(error.__traceback__)[-5:]
        where = " ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
        return f"{type(error).__name__} at {where}"
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return "loaded"


def main(folder, count):
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (60 + count, 60 + count))  # for hangs in native code
    signal.signal(signal.SIGPROF, interrupt)
    outcomes = {}
    for suffix, (files, load) in FORMATS.items():
        path, outcomes[suffix] = folder / f"model.{suffix}", Counter()
        for data in islice(files(Random(suffix), path), count):
            path.write_bytes(data)
            outcomes[suffix][outcome(load, path)] += 1
    print(json.dumps(outcomes))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
