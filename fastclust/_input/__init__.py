"""The user's data, in any form, as `Rows` that stay where they lie."""
