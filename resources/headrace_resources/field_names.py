"""Field names match whatever their case or spelling: `messageId`, `message_id` and `Message ID` are one."""

import re
import unicodedata
from functools import lru_cache


@lru_cache(maxsize=2**14)
def normal(name: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold()) or name
