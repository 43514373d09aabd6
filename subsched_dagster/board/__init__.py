"""The board: the pages on which a person deals with the morning. They are rendered on the server, from `views`.

`app` lists the routes. `pages` shows, `orders` steers, and `live` tells an open page that something has changed.
"""
