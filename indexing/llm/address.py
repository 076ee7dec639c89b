"""The address of a language model's server, in the many ways that people write it."""

from urllib.parse import urlsplit

from indexing.errors import SettingsError

OLLAMA_PORT = 11434
_EVERYWHERE = ("", "0.0.0.0", "::")


def server_url(address: str, source: str) -> str:
    """As Ollama reads OLLAMA_HOST: `gpu`, `gpu:8000`, `:8000`, `0.0.0.0` or a whole URL."""
    address = address.strip().strip("'\"")
    has_scheme = "://" in address
    try:
        parts = urlsplit(address if has_scheme else f"http://{address}")
        host, port = parts.hostname or "", parts.port or (None if has_scheme else OLLAMA_PORT)
        is_valid = parts.scheme in ("http", "https") and not (parts.query or " " in address)
    except ValueError:
        is_valid = False
    if not is_valid or not address.isprintable():
        raise SettingsError(f"{source} is not a server's address. Write it as http://HOST:PORT.")
    if "@" in parts.netloc:
        raise SettingsError(
            f"{source} holds a password, which would be stored with each job. Remove it, and set "
            "SCHLAGWERK_LLM_API_KEY."
        )
    # The same variable tells the server where to listen.
    host = "127.0.0.1" if host in _EVERYWHERE else f"[{host}]" if ":" in host else host
    return f"{parts.scheme}://{host}{f':{port}' if port else ''}{parts.path.rstrip('/')}"
