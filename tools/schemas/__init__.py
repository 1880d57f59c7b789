"""The parts of generate_schemas.py: one module per source of facts, and one per format."""
