"""The map of users to attributes. It is applied when publishing, so it holds for all history."""

from collections.abc import Mapping

import msgspec

from buddyledger.store.engine import literal

UserAttributes = Mapping[str, Mapping[str, str]]


def with_user_attributes(calls: str, users: UserAttributes) -> str:
    """`calls` is a query in brackets, and so is the result. The map beats a call's own values."""
    if not users:
        return calls
    listed = ", ".join(
        f"({literal(user)}, {literal(msgspec.json.encode(attributes).decode())})"
        for user, attributes in users.items()
    )
    return f"""(
        SELECT c.* REPLACE (CASE WHEN assigned IS NULL THEN attributes
            ELSE json_merge_patch(coalesce(attributes, '{{}}'), assigned)::VARCHAR
        END AS attributes)
        FROM {calls} AS c LEFT JOIN (VALUES {listed}) AS users(user_id, assigned) USING (user_id)
    )"""
