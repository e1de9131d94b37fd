"""Whether the place of a home can take it: room to write, and a disk on which SQLite's locks hold."""

import errno
import os
import stat
import tempfile
from pathlib import Path
from typing import NamedTuple

from toldonce.home import Home
from toldonce.system.paths import display_path

_PROBE = bytes(64 * 1024)
_NETWORK_TYPES = frozenset(
    [
        "9p",
        "afpfs",
        "afs",
        "ceph",
        "cifs",
        "davfs",
        "drvfs",
        "gcsfuse",
        "glusterfs",
        "gpfs",
        "lustre",
        "nfs",
        "nfs4",
        "rclone",
        "s3fs",
        "smb3",
        "smbfs",
        "sshfs",
        "vboxsf",
        "vmhgfs-fuse",
        "webdav",
    ]
)
# A file that the service keeps in the root of the folder that it syncs.
_SYNC_MARKERS = {".stfolder": "Syncthing", ".dropbox.cache": "Dropbox", ".nextcloudsync.log": "Nextcloud"}
_SYNCED_FOLDERS = {
    "Library/Mobile Documents": "iCloud Drive",
    "Library/CloudStorage": "a cloud drive",
    "Dropbox": "Dropbox",
    "Google Drive": "Google Drive",
    "Nextcloud": "Nextcloud",
    "OneDrive": "OneDrive",
}


class Obstacle(NamedTuple):
    text: str
    remedy: str


def write_obstacle(home: Home) -> Obstacle | None:
    """Try to write in the home, and return why that fails."""
    root = home.root
    try:
        with tempfile.TemporaryFile(dir=home.folder()) as probe:
            probe.write(_PROBE)
            probe.flush()
        # The superuser can write anyway, but an agent under another account cannot.
        for path in (root, *root.glob("*.db")):
            if not (path.stat().st_mode & stat.S_IWUSR and os.access(path, os.W_OK)):
                raise PermissionError(errno.EACCES, f"no permission to write {path}")
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            cause, remedy = "the disk is full", "Free some space"
        elif error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
            cause, remedy = "it is read-only", f"Make it writable (`chmod -R u+w {display_path(root)}`)"
        else:
            cause, remedy = "it cannot be used as a folder", "Move away what is there"
        return Obstacle(
            f"Nothing can be saved in {display_path(root)}: {cause} ({error.strerror}).",
            f"{remedy}, or set TOLDONCE_HOME to another folder and run `toldonce setup`.",
        )
    return None


def shared_disk(home: Home) -> Obstacle | None:
    """Return a warning if other machines may use the home's files, which SQLite's write-ahead log does not survive."""
    root = Path(os.path.realpath(home.root))
    if kind := _network_type(root):
        place = f"on a network disk ({kind})"
    elif service := _sync_service(root):
        place = f"in a folder that {service} syncs"
    else:
        return None
    return Obstacle(
        f"{display_path(home.root)} is {place}. If a second machine uses it, the store can be damaged.",
        "Move it to a local disk, set TOLDONCE_HOME to it and run `toldonce setup`. `toldonce share` links machines.",
    )


def _network_type(root: Path) -> str | None:
    import psutil  # few commands ask

    if root.drive.startswith("\\\\"):
        return "a Windows share"
    mounts = [mount for mount in psutil.disk_partitions(all=True) if root.is_relative_to(mount.mountpoint)]
    # Of several at one place, the last lies on top.
    mount = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)
    if mount and (mount.fstype.removeprefix("fuse.") in _NETWORK_TYPES or "remote" in mount.opts.split(",")):
        return mount.fstype
    return None


def _sync_service(root: Path) -> str | None:
    for folder in (root, *root.parents):
        for marker, service in _SYNC_MARKERS.items():
            if os.path.lexists(folder / marker):
                return service
    user = Path(os.path.realpath(Path.home()))
    inside = f"{root.relative_to(user).as_posix()}/" if root.is_relative_to(user) else ""
    # As in "OneDrive - Contoso" and "Dropbox (Personal)".
    found = (name for name in _SYNCED_FOLDERS if inside.startswith((f"{name}/", f"{name} - ", f"{name} (")))
    return _SYNCED_FOLDERS.get(next(found, ""))
