"""Why a server turns a request down."""

from memsync_pipeline.errors import InvalidInput, MemsyncError


class Unauthenticated(MemsyncError):
    """The request has no valid key."""


class Forbidden(MemsyncError):
    """The caller may not ask for this."""


class TooLarge(InvalidInput):
    """A body, text or object is over its limit."""


class MissingUser(InvalidInput):
    """A tenant's key was used without naming a user."""


class ProjectNamed(InvalidInput):
    def __init__(self) -> None:
        super().__init__(
            "The request names a project, but this server has none and would act on all of the user's memories. "
            "Leave out X-Project-ID and project_id, and give each project a tenant of its own."
        )


class Unconfirmed(InvalidInput):
    """A delete lacks its confirmation."""


class UnsupportedCue(InvalidInput):
    """A recall gives only a kind of cue that cannot be searched by."""
