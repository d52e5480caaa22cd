"""What stands between choosing files and storing them.

`questions` asks what is unclear, beside a `file_preview`. `review` pairs a collocation's files, and
`storing_preview` shows what reference and history files would store.
"""
