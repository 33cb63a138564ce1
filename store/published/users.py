"""The map of users to attributes. It is applied when publishing, so it holds for all history."""

import msgspec

from buddyledger.model.users import UserAttributes
from buddyledger.store.engine import literal


def with_user_attributes(calls: str, users: UserAttributes) -> str:
    """`calls`, a query in brackets, with the users' attributes laid over each call's own."""
    listed = ", ".join(
        f"({literal(user)}, {since}, {until}, {literal(msgspec.json.encode(attributes).decode())})"
        for user, assignments in users.items()
        for since, until, attributes in assignments
    )
    if not listed:
        return calls
    return f"""(
        SELECT c.* REPLACE (CASE WHEN assigned IS NULL THEN attributes
            ELSE json_merge_patch(coalesce(attributes, '{{}}'), assigned)::VARCHAR
        END AS attributes)
        FROM {calls} AS c LEFT JOIN (VALUES {listed}) AS users(name, since, until, assigned)
            ON user_id = users.name
            AND epoch_ms(started_at) >= since AND epoch_ms(started_at) < until
    )"""
