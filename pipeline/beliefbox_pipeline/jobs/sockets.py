"""Folders for Unix sockets, which need a short path and must not outlast their process."""

import os
import subprocess
import tempfile

# A socket's path may have about 104 bytes, and what we and multiprocessing add takes 51.
_LONGEST_PARENT = 50
_REMOVE_AT_END_OF_INPUT = 'exec 3<&0; (read -r _ <&3; rm -rf -- "$0") &'


def socket_folder() -> tuple[str, int]:
    """A private folder, and a file descriptor. The folder goes once no process holds that."""
    parent = tempfile.gettempdir()
    is_short = len(os.fsencode(parent)) <= _LONGEST_PARENT
    folder = tempfile.mkdtemp(prefix="beliefbox-", dir=parent if is_short else "/tmp")
    reading, writing = os.pipe()
    # In a session of its own, so that it outlives a kill of our whole process group.
    subprocess.run(
        ["/bin/sh", "-c", _REMOVE_AT_END_OF_INPUT, folder],
        stdin=reading,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        check=True,
    )
    os.close(reading)
    return folder, writing
