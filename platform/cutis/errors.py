"""Errors whose message is written for the person who can fix the cause. Anything else is a bug."""

import errno

DISK_FULL = (errno.ENOSPC, errno.EDQUOT)


class CutisError(Exception):
    """A request that cannot be carried out as asked."""


class RejectedImageError(CutisError):
    """One file cannot be analysed. The rest of its batch goes on."""


class NotFoundError(CutisError):
    """No such record, or it belongs to another clinic: the two must look the same."""


class ConflictError(CutisError):
    """The request would overwrite or contradict what is stored."""


class ForbiddenError(CutisError):
    """The account's role does not allow this."""


class UnavailableError(CutisError):
    """A server is down or full, or a model does not run. No input is at fault, and a retry may succeed."""
