"""Methods and models, zips and reference masks, reviews, notes, search indexes, the audit log and the backlog."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_SCORES = """
    jaccard thresholded_jaccard dice accuracy sensitivity specificity mean_accuracy mean_iou weighted_iou bf_score
    hausdorff_px hausdorff_share polygon_area outline_area_px reference_area_px
"""
_FOLDED = ("site", "diagnosis", "diagnosis_basis", "device")
_BARE_NAME = (
    "^.*/|([.](bmp|dcm|heic|heif|jfif|jpe|jpeg|jpg|json|mpo|png|tif|tiff|webp)|[_ -](segmentation|mask|lesion))+$"
)
_THIS_CLINIC = "clinic_id = nullif(current_setting('cutis.clinic_id', true), '')::bigint"


def upgrade() -> None:
    _add_columns()
    _fill_columns()
    _create_tables()
    _create_indexes()
    for table in ("archives", "notes", "reviews", "overlap_scores"):
        _allow("cutis_clinic", table, "SELECT, INSERT, UPDATE, DELETE", _THIS_CLINIC)
    _allow("cutis_clinic", "audit_log", "SELECT, INSERT", _THIS_CLINIC)
    _allow("cutis_dispatcher", "models", "SELECT, INSERT, UPDATE", "true")
    op.execute("GRANT UPDATE (classifier, method, methods) ON clinics TO cutis_clinic")
    op.execute("GRANT SELECT (study_id, needs_gpu, created_at) ON jobs TO cutis_dispatcher")
    # Images still to be prepared count for the GPU too: preparing pauses, so those ready for it are always few.
    op.execute("""
        CREATE VIEW backlog AS
        SELECT 'cpu' AS queue, count(*) AS jobs FROM jobs WHERE stage <> 'segment'
        UNION ALL SELECT 'gpu', count(*) FROM jobs WHERE stage = 'segment' OR (stage = 'prepare' AND needs_gpu)
    """)
    op.execute("GRANT SELECT ON backlog TO cutis_dispatcher")


def _add_columns() -> None:
    added = {
        "clinics": [
            _required("classifier", sa.Text, "default"),
            _required("method", sa.Text, "default"),
            _required("methods", sa.ARRAY(sa.Text), "{}"),
        ],
        "api_tokens": [_required("name", sa.Text, "")],
        "patients": [_folded("code_folded", "lower(code)")],
        "studies": [_required("method", sa.Text, "default")],
        "contents": [_required("doubtful", sa.Boolean, "false")],
        "images": [
            _folded("stem", f"""regexp_replace(lower(file COLLATE "default"), '{_BARE_NAME}', '', 'g')"""),
            _required("role", sa.Text, "photo"),
            *(sa.Column(name, sa.Text) for name in ("duplicate_of", "review", "diagnosis_basis")),
            sa.Column("confidence", sa.Double),
            sa.Column("reviewer_id", sa.BigInteger),
            *(_folded(f"{name}_folded", f"lower({name})") for name in _FOLDED),
        ],
        "masks": [sa.Column("regions_png", sa.LargeBinary)],
        "jobs": [
            sa.Column("study_id", sa.BigInteger),
            _required("needs_gpu", sa.Boolean, "true"),
            _required("stale", sa.Boolean, "false"),
            *(sa.Column(name, sa.Text) for name in ("method", "classifier")),
        ],
    }
    for table, columns in added.items():
        for column in columns:
            op.add_column(table, column)
    op.create_foreign_key(None, "images", "users", ["clinic_id", "reviewer_id"], ["clinic_id", "id"])
    op.drop_constraint("known_status", "images", "check")
    op.drop_constraint("known_stage", "jobs", "check")
    for table, name, values in (
        ("images", "status", ("pending", "ok", "needs_review", "rejected", "absorbed")),
        ("images", "role", ("photo", "mask", "archive")),
        ("jobs", "stage", ("unpack", "prepare", "segment", "measure", "remeasure", "compare")),
    ):
        op.create_check_constraint(f"known_{name}", table, f"{name} IN {values}")


def _fill_columns() -> None:
    op.execute("UPDATE images SET confidence = masks.confidence FROM masks WHERE image_id = images.id AND is_current")
    op.execute("""
        UPDATE images SET duplicate_of = first
        FROM (SELECT study_id, sha256, min(file) AS first FROM images GROUP BY 1, 2 HAVING count(*) > 1) AS twins
        WHERE (images.study_id, images.sha256) = (twins.study_id, twins.sha256) AND file <> first
    """)
    op.execute("UPDATE jobs SET study_id = images.study_id, stale = true FROM images WHERE images.id = image_id")
    op.alter_column("jobs", "study_id", nullable=False)
    # Intermediates have another form now, so images that are under way start again.
    op.execute("UPDATE jobs SET stage = 'prepare', token = NULL, pack = NULL, outputs = NULL WHERE pack IS NOT NULL")


def _create_tables() -> None:
    op.create_table(
        "models",
        *(_required(name, sa.Text) for name in ("name", "sha256", "card")),
        _required("active", sa.Boolean, "false"),
        _required("created_at", sa.DateTime(timezone=True), sa.text("now()")),
        sa.PrimaryKeyConstraint("name", "sha256"),
    )
    _create_owned(
        "audit_log",
        *_user("user_id"),
        _required("kind", sa.Text),
        _required("request", sa.Text),
        _required("image_ids", sa.ARRAY(sa.BigInteger)),
    )
    _create_owned(
        "archives",
        *_parent("study_id", "studies"),
        _required("file", sa.Text),
        _required("sha256", sa.Text),
        _required("parts", sa.ARRAY(sa.Text)),
        _required("state", sa.Text, "arriving"),
        _required("unpacked", sa.Integer, "0"),
        sa.CheckConstraint("state IN ('arriving', 'unpacking', 'unpacked')", "known_state"),
        sa.UniqueConstraint("study_id", "file", "sha256"),
    )
    _create_owned("notes", *_parent("image_id", "images"), *_user("author_id"), _required("text", sa.Text))
    _create_owned("reviews", *_parent("mask_id", "masks"), *_user("reviewer_id"), _required("verdict", sa.Text))
    _create_owned(
        "overlap_scores",
        *_parent("mask_id", "masks"),
        *_parent("source_id", "images"),
        _required("reference_mask", sa.Text),
        _required("png", sa.LargeBinary),
        *(sa.Column(name, sa.Double) for name in _SCORES.split()),
        sa.UniqueConstraint("mask_id"),
    )


def _create_indexes() -> None:
    for table, *columns in (
        ("patients", "clinic_id", "code_folded", "id"),
        ("lesions", "patient_id"),
        ("notes", "image_id"),
        ("reviews", "mask_id"),
        ("overlap_scores", "source_id"),
        ("images", "clinic_id", "stem", "study_id"),
        ("images", "clinic_id", "status", "confidence", "id"),
        *(("images", "clinic_id", name, "id") for name in ("confidence", "date", "age")),
    ):
        op.create_index(None, table, columns)
    for name in ("review", "sex", "skin_type", "image_type", *(f"{fact}_folded" for fact in _FOLDED)):
        op.create_index(None, "images", ["clinic_id", name], postgresql_where=f"{name} IS NOT NULL")
    op.create_index("images_not_photos", "images", ["study_id", "stem"], postgresql_where="role <> 'photo'")
    op.create_index("contents_doubtful", "contents", ["clinic_id"], postgresql_where="doubtful")
    op.create_index("models_active", "models", ["name"], unique=True, postgresql_where="active")
    op.create_index(None, "image_extras", ["value"], postgresql_using="hash")
    for column in sa.inspect(op.get_bind()).get_columns("measurements"):
        if isinstance(column["type"], sa.Double):
            columns = ["clinic_id", column["name"], "image_id"]
            op.create_index(f"measurements_by_{columns[1]}", "measurements", columns, postgresql_where="is_current")


def _create_owned(name: str, *items: sa.schema.SchemaItem) -> None:
    op.create_table(
        name,
        sa.Column("id", sa.BigInteger, sa.Identity(), primary_key=True),
        sa.Column("clinic_id", sa.BigInteger, sa.ForeignKey("clinics.id"), nullable=False),
        *items,
        _required("created_at", sa.DateTime(timezone=True), sa.text("now()")),
        sa.UniqueConstraint("clinic_id", "id"),
    )


def _parent(column: str, table: str) -> list[sa.schema.SchemaItem]:
    key = sa.ForeignKeyConstraint(["clinic_id", column], [f"{table}.clinic_id", f"{table}.id"], ondelete="CASCADE")
    return [_required(column, sa.BigInteger), key]


def _user(column: str) -> list[sa.schema.SchemaItem]:
    key = sa.ForeignKeyConstraint(["clinic_id", column], ["users.clinic_id", "users.id"])
    return [sa.Column(column, sa.BigInteger), key]


def _required(name: str, kind: Any, default: Any = None) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, server_default=default)


def _folded(name: str, source: str) -> sa.Column[Any]:
    return sa.Column(name, sa.Text(collation="C"), sa.Computed(source, persisted=True))


def _allow(role: str, table: str, privileges: str, rows: str) -> None:
    op.execute(f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY")
    op.execute(f"GRANT {privileges} ON {table} TO {role}")
    op.execute(f"CREATE POLICY {role}_rows ON {table} TO {role} USING ({rows})")
