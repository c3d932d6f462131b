"""What the annotation pages and the viewer share: a server in a thread, and its headers."""
