"""The user's rows: reading any dtype and layout, checking, transforming and deduplicating them."""
