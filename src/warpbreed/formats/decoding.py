"""Turns bytes into blocks of whole lines, in UTF-8 with plain line ends."""

import codecs
from collections.abc import Iterable, Iterator

import chardet

from warpbreed.errors import InputError
from warpbreed.formats.source import MAX_LINE_BYTES

# A few accents among digits cannot tell one code page from another: each that is added here makes
# Western European names come out wrong.
_WESTERN = "cp1252"
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    _WESTERN,
)
_PADDING = b"\0\x1a"  # loggers and DOS pad the end of a file with these
_FIRST_BYTES = 1 << 18
_FIRST_LINES = 12
_LAST_BYTES = 1 << 16
_MAX_QUOTED_LINES = 1000


def decode_chunks(
    source: str, chunks: Iterable[bytes], encoding: str | None, notes: list[str]
) -> Iterator[bytes]:
    """Yield UTF-8 with Unix line ends. With no `encoding`, detect one and add to `notes`."""
    decoder, carried = None, b""
    try:
        for chunk in chunks:
            if decoder is None and (encoding or not chunk.isascii() or 0 in chunk):
                encoding = encoding or _detect_encoding(source, chunk, notes)
                b" ".decode(encoding, "ignore")  # unlike the decoder, it refuses codecs such as hex
                decoder = codecs.getincrementaldecoder(encoding)()
            if decoder is not None:
                chunk = decoder.decode(chunk).replace("\ufeff", "").encode()
                if 0 in (chunk := chunk.rstrip(b"\0")):
                    raise _not_text_error(source)
            if carried or b"\r" in chunk:
                chunk, carried = carried + chunk, b"\r" * chunk.endswith(b"\r")
                chunk = chunk.removesuffix(carried).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            yield chunk
        if decoder is not None:
            decoder.decode(b"", final=True)
    except LookupError:
        raise InputError(f"--encoding {encoding!r} is unknown. Try utf-8 or cp1252.") from None
    except UnicodeError:
        raise InputError(
            f"{source} is not all {encoding} text. Name its encoding with --encoding."
        ) from None


def _detect_encoding(source: str, chunk: bytes, notes: list[str]) -> str:
    unpadded = chunk.rstrip(_PADDING)
    encoding = chardet.detect(
        chunk if 0 in unpadded else unpadded,  # in UTF-16 and UTF-32, zeros belong to the text
        max_bytes=len(chunk),
        include_encodings=_ENCODINGS,
        compat_names=False,
    )["encoding"]
    if encoding is None:
        raise _not_text_error(source)
    if encoding == _WESTERN:
        notes.append(
            "The file is not UTF-8, so it was read as Western European text. If names look wrong, "
            "give --encoding."
        )
    return encoding


def _not_text_error(source: str) -> InputError:
    return InputError(
        f"{source} is not text, Parquet or a workbook. Save it as CSV, or give --encoding."
    )


def line_blocks(source: str, chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield blocks of whole lines. The first is small, and the last can hold any footer."""
    pending, is_first = b"", True
    for chunk in chunks:
        pending += chunk
        if is_first:
            end = 0
            for _ in range(_FIRST_LINES):
                if not (end := pending.find(b"\n", max(end, _FIRST_BYTES)) + 1):
                    break
            end = end if end < len(pending) - _LAST_BYTES else 0
        else:
            end = pending.rfind(b"\n", 0, max(0, len(pending) - _LAST_BYTES)) + 1
        if len(pending) > MAX_LINE_BYTES and b"\n" not in pending[-MAX_LINE_BYTES:]:
            raise InputError(
                f"{source} has a line of over {MAX_LINE_BYTES >> 20} MB. Keep fewer columns."
            )
        if end:
            end = _outside_quotes(pending, end)
            yield pending[:end]
            pending, is_first = pending[end:], False
    yield pending.rstrip(_PADDING)


def _outside_quotes(text: bytes, end: int) -> int:
    """The last line end, up to `end`, that is not inside a quoted cell."""
    quotes, i = text.count(b'"', 0, end) if b'"' in text else 0, end
    for _ in range(_MAX_QUOTED_LINES):
        if quotes % 2 == 0:
            return i or end
        previous = text.rfind(b"\n", 0, i - 1) + 1
        quotes, i = quotes - text.count(b'"', previous, i), previous
    return end
