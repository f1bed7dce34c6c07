"""The KDD Cup 1999 network intrusion data (UCI KDD Archive)."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from beliefbox.core.errors import BeliefboxError
from beliefbox.study.rows import Dataset, Rows
from beliefbox_pipeline.datasets.packed import open_gzip

_COLUMN_NAMES = """
    duration protocol_type service flag src_bytes dst_bytes land wrong_fragment urgent hot
    num_failed_logins logged_in num_compromised root_shell su_attempted num_root
    num_file_creations num_shells num_access_files num_outbound_cmds is_host_login
    is_guest_login count srv_count serror_rate srv_serror_rate rerror_rate srv_rerror_rate
    same_srv_rate diff_srv_rate srv_diff_host_rate dst_host_count dst_host_srv_count
    dst_host_same_srv_rate dst_host_diff_srv_rate dst_host_same_src_port_rate
    dst_host_srv_diff_host_rate dst_host_serror_rate dst_host_srv_serror_rate
    dst_host_rerror_rate dst_host_srv_rerror_rate
"""
COLUMNS = _COLUMN_NAMES.split()
TEXT_COLUMNS = COLUMNS[1:4]
# In the order of the Cup's cost matrix. Each class's last line occurs only in the test set.
_ATTACKS = {
    "normal": "normal",
    "probe": """
        ipsweep nmap portsweep satan
        mscan saint
    """,
    "dos": """
        back land neptune pod smurf teardrop
        apache2 mailbomb processtable udpstorm
    """,
    "u2r": """
        buffer_overflow loadmodule perl rootkit
        httptunnel ps sqlattack xterm
    """,
    "r2l": """
        ftp_write guess_passwd imap multihop phf spy warezclient warezmaster
        named sendmail snmpgetattack snmpguess worm xlock xsnoop
    """,
}
_CLASS_OF = {
    f"{attack}.": number
    for number, attacks in enumerate(_ATTACKS.values())
    for attack in attacks.split()
}


def read(folder: Path, source: str) -> Dataset:
    training = "kddcup.data.gz" if source == "kdd99" else "kddcup.data_10_percent.gz"
    (rows, known), (test, attacks) = map(read_rows, (folder / training, folder / "corrected.gz"))
    return Dataset(rows, replace(test, unseen=~attacks.isin(known.cat.categories).to_numpy()))


def read_rows(path: Path) -> "tuple[Rows, pd.Series[str]]":
    """The rows, and each one's attack type."""
    names = [*COLUMNS, "label"]
    kinds = {name: "category" if name in (*TEXT_COLUMNS, "label") else "float32" for name in names}
    with open_gzip(path) as stream:
        try:
            table = pd.read_csv(stream, names=names, dtype=kinds, na_filter=False)
        except BeliefboxError:
            raise
        except ValueError as error:
            raise BeliefboxError(f"{path}: not a KDD Cup file ({error})") from None
    types = table.pop("label")
    attacks = types.cat
    if unknown := sorted(set(attacks.categories) - set(_CLASS_OF)):
        raise BeliefboxError(f"{path}: {unknown[0]!r} is no attack type of the KDD Cup")
    codes = attacks.categories.map(_CLASS_OF).to_numpy("int8")[attacks.codes]
    return Rows(table, pd.Categorical.from_codes(codes, pd.Index(list(_ATTACKS)))), types
