"""Local model servers name a model by its file, whose folders name the user."""

import re

_SCHEMES = re.compile(r"(?:(?!file:)[\w+.-]{2,}:)*", re.IGNORECASE)  # One letter is a drive.
_WEIGHTS = (".gguf", ".ggml", ".bin", ".safetensors", ".onnx", ".pt", ".pth", ".llamafile")
# Such as `deepseek-ai`, `hf.co` or `@cf`. No root, drive, `~`, `..` or variable ends like this.
_NAMESPACE = re.compile(r"[^$%]*[\w)\]]")
_HOMES = {"home", "users"}


def without_folders(model: str | None) -> str | None:
    """A registry's `owner/name` stays whole. Of a path, its scheme and its last name are left."""
    if model is None:
        return None
    *folders, _ = model.split("/")
    is_path = (
        "\\" in model
        or (folders and model.lower().endswith(_WEIGHTS))
        or not all(_NAMESPACE.fullmatch(name) for name in folders)
        or any(name.rpartition(":")[2].lower() in _HOMES for name in folders[:-1])
    )
    if not is_path:
        return model
    schemes = _SCHEMES.match(model)
    assert schemes
    return schemes[0] + re.split(r"[/\\]", model[schemes.end() :].rstrip("/\\"))[-1] or None
