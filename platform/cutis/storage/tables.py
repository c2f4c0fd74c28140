"""The tables. Every row of patient data names its clinic, and so does every reference between such rows."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Computed,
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
from cutis.intake.names import IMAGE_SUFFIXES
from cutis.intake.pairing import ENDINGS
from cutis.models.classes import PROBABILITY_COLUMNS
from cutis.segmentation.overlap import SCORES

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


def _folded(name: str, source: str) -> Column[str]:
    """For searching in any letter case. Under row-level security an index on lower() would go unused."""
    return Column(name, Text(collation="C"), Computed(source, persisted=True))


ABSORBED = "absorbed"
"""The status of a file that has no row of its own in the results: a paired mask, or an unpacked zip."""
FOLDED_FACTS = ("site", "diagnosis", "diagnosis_basis", "device")
_SUFFIXES = "|".join(sorted(suffix[1:] for suffix in {*IMAGE_SUFFIXES, ".json"}))
BARE_NAME = f"^.*/|([.]({_SUFFIXES})|{ENDINGS})+$"
"""What a file's `stem` leaves out. An image and its masks share their stem."""

clinics = Table(
    "clinics",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    _required("classify", Boolean, false()),
    _required("classifier", Text, "default"),
    _required("method", Text, "default"),
    _required("methods", ARRAY(Text), "{}"),
    _now("last_served_at"),
    _now("created_at"),
)

models = Table(
    "models",
    metadata,
    _required("name", Text),
    _required("sha256", Text),
    _required("card", Text),
    _required("active", Boolean, false()),
    _now("created_at"),
    PrimaryKeyConstraint("name", "sha256"),
    Index("models_active", "name", unique=True, postgresql_where=text("active")),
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
    _required("name", Text, ""),
    Column("revoked_at", DateTime(timezone=True)),
)

# It holds ids and no patient data, so erasure leaves it whole. No role may change or delete its rows.
audit_log = _owned(
    "audit_log",
    *_reference("user_id", "users", optional=True),
    _required("kind", Text),
    _required("request", Text),
    _required("image_ids", ARRAY(BigInteger)),
)

patients = _owned(
    "patients",
    _required("code", Text),
    _required("research_consent", Boolean, false()),
    _folded("code_folded", "lower(code)"),
    UniqueConstraint("clinic_id", "code"),
    Index(None, "clinic_id", "code_folded", "id"),
)

lesions = _owned(
    "lesions",
    *_reference("patient_id", "patients", optional=True),
    _required("code", Text),
    UniqueConstraint("clinic_id", "code", "patient_id", postgresql_nulls_not_distinct=True),
    Index(None, "patient_id"),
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
    _required("method", Text, "default"),
    *_reference("creator_id", "users", optional=True),
    UniqueConstraint("clinic_id", "name"),
)

contents = Table(
    "contents",
    metadata,
    _clinic(),
    _required("sha256", Text),
    _required("size", BigInteger),
    # Perhaps no file uses it. The row goes only after its objects, so that no crash leaves an image behind.
    _required("doubtful", Boolean, false()),
    PrimaryKeyConstraint("clinic_id", "sha256"),
    Index("contents_doubtful", "clinic_id", postgresql_where=text("doubtful")),
)

images = _owned(
    "images",
    *_reference("study_id", "studies"),
    # Sorted by code point, as Python sorts, so that the platform and `cutis analyze` list files alike.
    _required("file", Text(collation="C")),
    _folded("stem", f"""regexp_replace(lower(file COLLATE "default"), '{BARE_NAME}', '', 'g')"""),
    _required("role", Text, "photo"),
    Column("sha256", Text),
    Column("duplicate_of", Text),
    Column("confidence", Double),
    Column("review", Text),
    *_reference("reviewer_id", "users", optional=True),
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
    Column("diagnosis_basis", Text),
    *(_folded(f"{name}_folded", f"lower({name})") for name in FOLDED_FACTS),
    Column("skin_type", Integer),
    Column("image_type", Text),
    Column("device", Text),
    Column("mm_per_pixel", Double),
    Column("ruler_mm_per_pixel", Double),
    ForeignKeyConstraint(["clinic_id", "sha256"], ["contents.clinic_id", "contents.sha256"]),
    CheckConstraint("status IN ('pending', 'ok', 'needs_review', 'rejected', 'absorbed')", "known_status"),
    CheckConstraint("role IN ('photo', 'mask', 'archive')", "known_role"),
    UniqueConstraint("clinic_id", "study_id", "file"),
    Index(None, "sha256", "study_id", "file"),
    Index(None, "clinic_id", "study_id", "status"),
    Index(None, "lesion_id"),
    Index(None, "patient_id"),
    Index(None, "clinic_id", "stem", "study_id"),
    Index(None, "clinic_id", "status", "confidence", "id"),
    Index("images_not_photos", "study_id", "stem", postgresql_where=text("role <> 'photo'")),
    *(Index(None, "clinic_id", name, "id") for name in ("confidence", "date", "age")),
    *(
        Index(None, "clinic_id", name, postgresql_where=text(f"{name} IS NOT NULL"))
        for name in ("review", "sex", "skin_type", "image_type", *(f"{fact}_folded" for fact in FOLDED_FACTS))
    ),
)

# A zip on its way in. Its parts are deleted once it is unpacked; the row stays, so that it is not sent again.
archives = _owned(
    "archives",
    *_reference("study_id", "studies"),
    _required("file", Text),
    _required("sha256", Text),
    _required("parts", ARRAY(Text)),
    _required("state", Text, "arriving"),
    _required("unpacked", Integer, "0"),
    CheckConstraint("state IN ('arriving', 'unpacking', 'unpacked')", "known_state"),
    UniqueConstraint("study_id", "file", "sha256"),
)

notes = _owned(
    "notes",
    *_reference("image_id", "images"),
    *_reference("author_id", "users", optional=True),
    _required("text", Text),
    Index(None, "image_id"),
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
    Index(None, "value", postgresql_using="hash"),
)

masks = _versioned(
    "masks",
    # One bit a pixel on the working grid, whose size the PNG states.
    _required("png", LargeBinary),
    Column("regions_png", LargeBinary),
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
    *(
        Index(f"measurements_by_{name}", "clinic_id", name, "image_id", postgresql_where=text("is_current"))
        for name in ("mm_per_pixel", *FEATURES)
    ),
)

reviews = _owned(
    "reviews",
    *_reference("mask_id", "masks"),
    *_reference("reviewer_id", "users", optional=True),
    _required("verdict", Text),
    Index(None, "mask_id"),
)

# An outline against the reference mask that came with its image.
overlaps = _owned(
    "overlap_scores",
    *_reference("mask_id", "masks"),
    *_reference("source_id", "images"),
    _required("reference_mask", Text),
    _required("png", LargeBinary),
    *(Column(name, Double) for name in SCORES),
    UniqueConstraint("mask_id"),
    Index(None, "source_id"),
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
    _required("study_id", BigInteger),
    _required("stage", Text),
    _required("needs_gpu", Boolean, true()),
    # Whether a fact changed since the last measurement, which a cancelled analysis must then still make again.
    _required("stale", Boolean, false()),
    # Settled when it is prepared, so that activating another model does not split an image between two.
    Column("method", Text),
    Column("classifier", Text),
    Column("token", Uuid),
    _now("lease_until"),
    _required("alone", Boolean, false()),
    _required("failures", Integer, "0"),
    Column("pack", Uuid),
    Column("outputs", LargeBinary),
    CheckConstraint("stage IN ('unpack', 'prepare', 'segment', 'measure', 'remeasure', 'compare')", "known_stage"),
    UniqueConstraint("image_id"),
    Index(None, "clinic_id", "stage", "id"),
    Index("jobs_token", "token", postgresql_where=text("token IS NOT NULL")),
    Index("jobs_pack", "pack", postgresql_where=text("pack IS NOT NULL")),
)
