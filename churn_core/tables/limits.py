"""Size limits on a table, each well above real use. The limit on a single value is in `runtime.columns`."""

MAX_COLUMNS = 20_000
MAX_ROW_BYTES = 4 << 20
MAX_DECOMPRESSED_BYTES = 64 << 30
# Tables compress about tenfold. A file is refused once it has passed both of these.
MAX_EXPANSION = 500
EXPANSION_CHECKED_FROM_BYTES = 32 << 20
# A workbook is read whole, so it has a limit of its own.
MAX_WORKBOOK_BYTES = 2 << 30
# Excel's own limits on a sheet and on a cell.
MAX_WORKBOOK_ROWS = 1 << 20
MAX_WORKBOOK_CHARACTERS = 32_767
# How long to wait for an HTTP server to connect, to answer, or to send more.
MAX_SILENCE_SECONDS: float = 60
