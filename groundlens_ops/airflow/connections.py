"""An Airflow connection as a database URL."""

from urllib.parse import quote, urlencode

from groundlens_ops.airflow.compat import BaseHook

_LIBPQ_OPTIONS = ("sslmode", "sslcert", "sslkey", "sslrootcert", "options", "connect_timeout")


def database_url(conn_id: str) -> str:
    """PostgreSQL, DuckDB and SQLite need no provider. Any other URL comes from its own hook."""
    connection = BaseHook.get_connection(conn_id)
    kind = connection.conn_type
    if kind in {"duckdb", "sqlite"}:
        return f"{kind}:///{connection.host or connection.schema}"
    if kind not in {"postgres", "postgresql"}:
        hook = connection.get_hook()
        try:
            return hook.sqlalchemy_url.render_as_string(hide_password=False)
        except (AttributeError, NotImplementedError):
            return hook.get_uri()
    user, password, host, database = (
        quote(part or "", safe="")
        for part in (connection.login, connection.password, connection.host, connection.schema)
    )
    options = {k: v for k, v in connection.extra_dejson.items() if k in _LIBPQ_OPTIONS}
    query = urlencode(options, quote_via=quote)
    url = f"postgresql://{user}:{password}@{host}:{connection.port or 5432}/{database}"
    return f"{url}?{query}" if query else url
