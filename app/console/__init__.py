"""The admin's web pages, rendered on the server from `templates/`, with scripts in `static/`.

Start with `application`, then a small page such as `pages/keys.py`. A page gets the signed-in
visitor and their form from `page_request`, calls the same services as the API, and answers through
`rendering`. `wording` puts an error's fix as a link, and `uploads` an ambiguous file as a question.
"""
