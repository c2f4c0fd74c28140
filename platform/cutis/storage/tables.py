"""The tables. Every row of patient data names its clinic, and so does every reference between such rows."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Date,
    DateTime,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Identity,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    PrimaryKeyConstraint,
    Table,
    Text,
    UniqueConstraint,
    Uuid,
    false,
    func,
    text,
    true,
)
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.schema import SchemaItem

from cutis.features.catalogue import FEATURES
from cutis.models.classes import PROBABILITY_COLUMNS

metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_pk",
        "fk": "%(table_name)s_%(column_0_N_name)s_fk",
        "uq": "%(table_name)s_%(column_0_N_name)s_unique",
        "ix": "%(table_name)s_%(column_0_N_name)s_index",
        "ck": "%(table_name)s_%(constraint_name)s",
    }
)


def _required(name: str, kind: Any, default: Any = None) -> Column[Any]:
    return Column(name, kind, nullable=False, server_default=default)


def _now(name: str) -> Column[Any]:
    return _required(name, DateTime(timezone=True), func.now())


def _clinic() -> Column[int]:
    return Column("clinic_id", BigInteger, ForeignKey("clinics.id"), nullable=False)


def _owned(name: str, *items: SchemaItem) -> Table:
    identity = Column("id", BigInteger, Identity(), primary_key=True)
    return Table(name, metadata, identity, _clinic(), *items, _now("created_at"), UniqueConstraint("clinic_id", "id"))


def _reference(column: str, table: str, optional: bool = False) -> tuple[SchemaItem, SchemaItem]:
    """Foreign keys are checked past row-level security, so the clinic is part of the key."""
    key = ForeignKeyConstraint(
        ["clinic_id", column], [f"{table}.clinic_id", f"{table}.id"], ondelete=None if optional else "CASCADE"
    )
    return Column(column, BigInteger, nullable=optional), key


def _versioned(name: str, *items: SchemaItem) -> Table:
    """Rows are only added, and one for each image is current."""
    return _owned(
        name,
        *_reference("image_id", "images"),
        _required("version", Integer),
        _required("is_current", Boolean, true()),
        _required("concerns", ARRAY(Text)),
        *items,
        UniqueConstraint("image_id", "version"),
        Index(f"{name}_current", "image_id", unique=True, postgresql_where=text("is_current")),
    )


clinics = Table(
    "clinics",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    _required("classify", Boolean, false()),
    _now("last_served_at"),
    _now("created_at"),
)

users = _owned(
    "users",
    Column("login", Text, nullable=False, unique=True),
    _required("password_hash", Text),
    _required("role", Text),
    _required("active", Boolean, true()),
    CheckConstraint("role IN ('read-only', 'clinician', 'administrator')", "known_role"),
)

api_tokens = _owned(
    "api_tokens",
    *_reference("user_id", "users"),
    Column("sha256", Text, nullable=False, unique=True),
    Column("revoked_at", DateTime(timezone=True)),
)

patients = _owned(
    "patients",
    _required("code", Text),
    _required("research_consent", Boolean, false()),
    UniqueConstraint("clinic_id", "code"),
)

lesions = _owned(
    "lesions",
    *_reference("patient_id", "patients", optional=True),
    _required("code", Text),
    UniqueConstraint("clinic_id", "code", "patient_id", postgresql_nulls_not_distinct=True),
)

devices = _owned(
    "devices",
    _required("name", Text),
    _required("width", Integer),
    _required("height", Integer),
    _required("mm_per_pixel", Double),
    Index("devices_name_unique", "clinic_id", text("lower(name)"), unique=True),
)

studies = _owned(
    "studies",
    _required("name", Text),
    *_reference("creator_id", "users", optional=True),
    UniqueConstraint("clinic_id", "name"),
)

contents = Table(
    "contents",
    metadata,
    _clinic(),
    _required("sha256", Text),
    _required("size", BigInteger),
    PrimaryKeyConstraint("clinic_id", "sha256"),
)

images = _owned(
    "images",
    *_reference("study_id", "studies"),
    # Sorted by code point, as Python sorts, so that the platform and `cutis analyze` list files alike.
    _required("file", Text(collation="C")),
    Column("sha256", Text),
    _required("status", Text, "pending"),
    _required("reason", Text, ""),
    Column("width_px", Integer),
    Column("height_px", Integer),
    *_reference("patient_id", "patients", optional=True),
    *_reference("lesion_id", "lesions", optional=True),
    Column("date", Date),
    Column("age", Double),
    Column("sex", Text),
    Column("site", Text),
    Column("diagnosis", Text),
    Column("skin_type", Integer),
    Column("image_type", Text),
    Column("device", Text),
    Column("mm_per_pixel", Double),
    Column("ruler_mm_per_pixel", Double),
    ForeignKeyConstraint(["clinic_id", "sha256"], ["contents.clinic_id", "contents.sha256"]),
    CheckConstraint("status IN ('pending', 'ok', 'needs_review', 'rejected')", "known_status"),
    UniqueConstraint("clinic_id", "study_id", "file"),
    Index(None, "sha256", "study_id", "file"),
    Index(None, "clinic_id", "study_id", "status"),
    Index(None, "lesion_id"),
    Index(None, "patient_id"),
)

# Rows rather than JSONB, whose operators lose their indexes under row-level security.
image_extras = Table(
    "image_extras",
    metadata,
    _clinic(),
    *_reference("image_id", "images"),
    _required("title", Text),
    _required("value", Text),
    PrimaryKeyConstraint("image_id", "title"),
)

masks = _versioned(
    "masks",
    # One bit a pixel on the working grid, whose size the PNG states.
    _required("png", LargeBinary),
    Column("model", Text),
    *_reference("author_id", "users", optional=True),
    Column("confidence", Double),
    CheckConstraint("(model IS NULL) <> (author_id IS NULL)", "one_maker"),
)

measurements = _versioned(
    "measurements",
    *_reference("mask_id", "masks"),
    _required("feature_version", Integer),
    Column("mm_per_pixel", Double),
    Column("calibration", Text),
    *(Column(name, Double) for name in FEATURES),
    Index(None, "mask_id"),
)

estimates = _owned(
    "estimates",
    *_reference("mask_id", "masks"),
    _required("model", Text),
    *(_required(name, Double) for name in PROBABILITY_COLUMNS),
    _required("heat_map", ARRAY(Double, dimensions=2)),
    UniqueConstraint("mask_id"),
)

stolz_entries = _owned(
    "stolz_entries",
    *_reference("mask_id", "masks"),
    *_reference("clinician_id", "users", optional=True),
    _required("asymmetry", Integer),
    _required("border", Integer),
    _required("colours", Integer),
    _required("structures", ARRAY(Text)),
    Index(None, "mask_id"),
)

# The ledger: one row for each image with work left to do. It is deleted in the transaction that stores the result.
jobs = _owned(
    "jobs",
    *_reference("image_id", "images"),
    _required("stage", Text),
    Column("token", Uuid),
    _now("lease_until"),
    _required("alone", Boolean, false()),
    _required("failures", Integer, "0"),
    Column("pack", Uuid),
    Column("outputs", LargeBinary),
    CheckConstraint("stage IN ('prepare', 'segment', 'measure', 'remeasure')", "known_stage"),
    UniqueConstraint("image_id"),
    Index(None, "clinic_id", "stage", "id"),
    Index("jobs_token", "token", postgresql_where=text("token IS NOT NULL")),
    Index("jobs_pack", "pack", postgresql_where=text("pack IS NOT NULL")),
)
