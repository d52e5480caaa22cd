"""The `pmcal` command: it runs the service, and is a client of the service's API.

Start with `main`, which lists the commands. Each is in `commands`, calls the server through
`app.client`, and prints through `output`. `wording` puts an error's fix as a command or a flag.
Importing `main` must load nothing heavy, not even pydantic, so that `--help` is instant.
`backup` and `demo` are heavy, and are imported only by their commands.
"""
