"""The formats of files. Each is a `Source`, and `formats` picks one by the file's ending."""
