"""Reading a notebook's metadata, which may have any shape."""


def get(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def is_python(language: object) -> bool:
    """Colab names no language."""
    name = str(language or "python").lower()
    return "python" in name or name in ("py", "py3")


def is_python_notebook(metadata: object) -> bool:
    return is_python(
        get(metadata, "kernelspec", "language") or get(metadata, "language_info", "name")
    )
