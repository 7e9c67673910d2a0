"""What `tilewright results` does beyond asking one database: comparing, exporting, rebuilding."""
