"""What makes ordinary Python work in a sandbox, which has no sockets, no threads and none of the project's files.

`loading` imports the plugin, and is the place to start reading.
"""
