"""Testing an application: its cases, their conversations and tools, and the checks on replies."""
