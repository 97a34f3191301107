"""Detection of plugin manifests."""

import re

from graphlint.model import Claim, File
from graphlint.source import Place, find_closest_match

FILE_NAME = "open-design.json"
SCHEMA_URL = "https://open-design.ai/schemas/plugin.v1.json"
_PLUGIN_KEYS = ("pipeline", "kind", "taskKind")
_IDENTITY_KEYS = ("name", "version")
_PACKAGE_KEYS = (*_IDENTITY_KEYS, "title", "description")


def claim(file: File) -> Claim | None:
    """Return a claim if the content of `file` shows a manifest. The file name only lowers the evidence required."""
    has_manifest_name = file.path.name.lower() == FILE_NAME
    reason = None
    if file.suffix == ".json" and file.has_syntax_error:
        reason = _find_signature_in_text(file.text, has_manifest_name)
    elif file.suffix == ".json":
        reason = _find_signature(file.document.root, has_manifest_name)
    if reason:
        return Claim("manifest", reason)
    if file.forced:
        return Claim("manifest", "selected by --dialect", general=True)
    if has_manifest_name and file.has_syntax_error:
        return Claim("manifest", f"it is named {FILE_NAME} and does not parse", general=True)
    return None


def _find_signature(root: Place, has_manifest_name: bool) -> str | None:
    """Return the reason why `root` is a manifest, allowing one typo in the identifying keys, or None."""
    if root["$schema"].text == SCHEMA_URL:
        return "'$schema' names Open Design's plugin.v1.json"
    od = root["od"]
    identity_count = sum(root[key].text is not None for key in _IDENTITY_KEYS)
    if identity_count == 2 and any(find_closest_match(key, _PLUGIN_KEYS, 0.8) for key, _ in od.entries()):
        return "it has 'name', 'version' and a plugin's 'od'"
    if identity_count + od.exists >= 2 and any(_has_atom_stages(value) for _, value in root.entries()):
        return "it has a pipeline whose stages list 'atoms'"
    if has_manifest_name and _has_manifest_keys(root):
        return f"it is named {FILE_NAME} and has the keys of a manifest"
    return None


def _has_atom_stages(od: Place) -> bool:
    return any(stage["atoms"].exists for stage in od["pipeline"]["stages"])


def _has_manifest_keys(root: Place) -> bool:
    if root["od"].exists or root["specVersion"].exists:
        return True
    present_keys = {find_closest_match(key, _PACKAGE_KEYS) for key, _ in root.entries()} - {None}
    return len(present_keys) >= 2 and not present_keys.isdisjoint(_IDENTITY_KEYS)


def _find_signature_in_text(text: str, has_manifest_name: bool) -> str | None:
    """Return the reason why `text`, which is not valid JSON, is a manifest, or None."""

    def has_key(key_pattern: str, value_pattern: str = "") -> bool:
        return bool(re.search(rf'"(?:{key_pattern})"\s*+:\s*+{value_pattern}', text))

    if text.lstrip().startswith("["):
        return None
    if has_key(r"\$schema", f'"{re.escape(SCHEMA_URL)}'):
        return "'$schema' names Open Design's plugin.v1.json"
    is_package = has_key("name", '"') and has_key("version", '"')
    if is_package and has_key("od", r"\{") and has_key("|".join(_PLUGIN_KEYS)):
        return "it has 'name', 'version' and a plugin's 'od'"
    if has_manifest_name and has_key("name|version|specVersion|od"):
        return f"it is named {FILE_NAME} and has a key of a manifest"
    return None
