"""Artifacts as another release saves them."""

import hashlib
import json


def rename_kernels(folder):
    """Returns the files that the kernels had."""
    manifest = json.loads((folder / "manifest.json").read_text())
    kernels = sorted(folder.glob("*.code"))
    assert kernels
    for file in kernels:
        file.rename(folder / f"old-{file.name}")
        manifest["files"][f"old-{file.name}"] = manifest["files"].pop(file.name)
    listed = json.dumps(manifest["files"], separators=(",", ":")).encode()
    manifest["seal"] = hashlib.blake2b(listed, digest_size=16).hexdigest()
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return kernels
