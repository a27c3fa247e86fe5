"""Finds the operator's pretrained model: a file, or a name on the Hugging Face hub."""

import re
from pathlib import Path

from vouchline.errors import NotConfigured, missing_extra

_HUB_NAME = re.compile(
    r"(?P<repository>\w[\w.-]*/\w[\w.-]*)(@(?P<revision>\w[\w.-]*))?(/(?P<file>.+))?"
)
_ADVICE = "VOUCHLINE_EMBEDDING_MODEL is an ONNX file, or OWNER/NAME[@REVISION][/FILE.onnx]"


def fetch_model(name_or_path: str) -> Path:
    """An ONNX file on this machine. A hub model is downloaded once, into the hub's own cache."""
    path = Path(name_or_path).expanduser()
    if path.is_file():
        return path
    name = _HUB_NAME.fullmatch(name_or_path)
    # "models/net.onnx" is a mistyped path, which must not fetch a stranger's model of that name.
    if not name or name["repository"].endswith(".onnx") or Path(path.parts[0]).is_dir():
        raise NotConfigured(f"there is no model file {name_or_path!r}: {_ADVICE}")
    try:
        return _download(name["repository"], name["revision"], name["file"])
    except NotConfigured:
        raise
    except ImportError as error:
        raise missing_extra("a hub model", "strong") from error
    except Exception as error:  # the hub's client lets its HTTP library's errors through
        cause = str(error).strip().partition("\n")[0]
        raise NotConfigured(f"cannot fetch the model {name_or_path!r}: {cause}") from error


def _download(repository: str, revision: str | None, file: str | None) -> Path:
    import huggingface_hub

    if file is None:
        listed = huggingface_hub.list_repo_files(repository, revision=revision)
        found = [name for name in listed if name.endswith(".onnx")]
        if len(found) != 1:
            raise NotConfigured(
                f"{repository} holds {len(found)} ONNX files, not one: "
                f"add the file's name, as in {repository}/{(found or ['FILE.onnx'])[0]}"
            )
        file = found[0]
    return Path(huggingface_hub.hf_hub_download(repository, file, revision=revision))
