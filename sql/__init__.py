"""Schemas: yoyo migrations in server/, the journal's steps in journal/."""
