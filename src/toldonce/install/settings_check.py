"""Finding a fault anywhere in `config.toml`, without loading a feature whose section is absent."""

from toldonce.settings import Settings


def read_every_section(settings: Settings) -> None:
    """Read the sections of `config.toml` that nothing has asked for yet, so that a fault in one shows."""
    if settings.unread_tables():
        from toldonce.install.sections import SECTIONS

        for name, shape in SECTIONS.items():
            settings.section(name, shape)
