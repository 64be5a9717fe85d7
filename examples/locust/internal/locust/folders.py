"""Loaded before the user's locustfiles, when one of those may be a folder.

A kubelet keeps a volume's files in a hidden folder such as ..2026_01_02, and
links to them from the top. Locust finds both, and would load each file twice.
This starts Locust again, with each file named once and without this one.
"""

import os
import re
import sys


def files_in(path):
    """Returns the files that Locust would load for path, by their visible names."""
    found = {
        re.sub(r"/\.\.[^/]+(?=/)", "", os.path.join(folder, name))
        for folder, _, names in os.walk(path)
        for name in names
        if name.endswith(".py") and not name.startswith("_")
    }
    return sorted(found) or [path]


at = sys.argv.index("--locustfile") + 1
_, *paths = sys.argv[at].split(",")
sys.argv[at] = ",".join(file for path in paths for file in files_in(path.strip()))
os.execv(sys.executable, [sys.executable, *sys.argv])
