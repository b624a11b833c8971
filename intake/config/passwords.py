"""Takes passwords out of a database's URL, and out of the configuration's text."""

import json
import re
import tomllib
from urllib.parse import unquote

HIDDEN = "***"

AFTER_USER = re.compile(r"(://[^:/\s]*:)(.+)(@)", re.DOTALL)
"""It reaches the last @, as a password may hold one."""
IN_OPTIONS = re.compile(
    r"([?&;][\w.-]*(?:pass|pwd|secret|token|key|credential|odbc_connect)[\w.-]*=)(.+)()",
    re.IGNORECASE | re.DOTALL,
)
"""It takes the later options too, as a password may hold an &."""

STRING_OR_COMMENT = re.compile(
    r'"""(?:\\.|[^\\])*?"{3,5}' r"|'''.*?'{3,5}" r'|"(?:\\.|[^"\\])*"' r"|'[^']*'" r"|#[^\n]*",
    re.DOTALL,
)


def without_password(url: str) -> str:
    """A password after the user's name may itself look like an option, and so hide its own @."""
    user, option = AFTER_USER.search(url), IN_OPTIONS.search(url)
    if user and option and user.start(2) <= option.start() < user.end(2):
        return url[: user.start(2)] + HIDDEN
    for place in (IN_OPTIONS, AFTER_USER):
        url = place.sub(rf"\1{HIDDEN}\3", url)
    return url


def passwords_in(url: str) -> list[str]:
    """What `without_password` hides, in the spellings that a driver's message may have."""
    found = [match[2] for place in (IN_OPTIONS, AFTER_USER) if (match := place.search(url))]
    found += [text.partition("&")[0] for text in found]
    return [*found, *map(unquote, found)]


def check_url(url: str) -> str:
    """A driver would take part of such a password for the host, and look that name up."""
    if not re.match(r"[\w+.-]+://", url):
        raise ValueError('write a URL, such as "postgresql://user@host/database".')
    typed = AFTER_USER.search(IN_OPTIONS.sub(r"\1", url))
    if typed and re.search(r"[@/?#\s]", typed[2]):
        raise ValueError(
            "write an @ as %40, unless it stands before the host; and in a password, / as %2F, "
            "? as %3F and # as %23. Better, leave the password out and set `password_env`."
        )
    return url


def text_without_passwords(text: str) -> str:
    """Valid TOML with no password in any URL, be it a value or in a comment."""

    def masked(token: re.Match[str]) -> str:
        if token[0].startswith("#"):
            return without_password(token[0]) if "://" in token[0] else token[0]
        value = tomllib.loads(f"value = {token[0]}")["value"]
        if "://" not in value or without_password(value) == value:
            return token[0]
        return json.dumps(without_password(value), ensure_ascii=False)

    return STRING_OR_COMMENT.sub(masked, text)
