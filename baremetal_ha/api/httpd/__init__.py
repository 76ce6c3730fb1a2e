"""An HTTP server for WSGI applications, in which only a complete request gets a thread.

cheroot gives a slow client a thread, and waitress has no TLS. uvicorn writes header names in lower
case, which some boot loaders do not read. So asyncio and llhttp are used directly.
"""
