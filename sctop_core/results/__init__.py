"""What scoring gives back, in memory, in files and on the wire. `Result` needs only NumPy and pandas."""

MEDIA_TYPE = "application/vnd.sctop.frames"
