"""The first schema, with its two roles and row-level security."""

import datetime

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0001"
down_revision = None


_FEATURES = """
    area_px perimeter_px diameter_px area_mm2 diameter_mm mean_diameter_px equivalent_diameter_px axis_difference_px
    area_perimeter_ratio_px area_perimeter_product_px3 smoothness axis_ratio circularity e_factor solidity
    fractal_dimension asymmetry asymmetry_axes asymmetry_outline asymmetry_colour asymmetry_structure axis_angle_deg
    border_irregularity abrupt_eighths abrupt_eighth_1 abrupt_eighth_2 abrupt_eighth_3 abrupt_eighth_4
    abrupt_eighth_5 abrupt_eighth_6 abrupt_eighth_7 abrupt_eighth_8 colour_count share_white share_red
    share_light_brown share_dark_brown share_blue_grey share_black lightness_mean a_mean b_mean lightness_sd a_sd
    b_sd skin_contrast
"""
_CLINIC_TABLES = """
    patients lesions devices studies contents images image_extras masks measurements estimates stolz_entries jobs
"""
_THIS_CLINIC = "nullif(current_setting('cutis.clinic_id', true), '')::bigint"


def upgrade() -> None:
    _create_tables()
    for role in ("cutis_clinic", "cutis_dispatcher"):
        # Roles belong to the whole server, where another Cutis database may have made them.
        if not op.get_bind().scalar(sa.text("SELECT 1 FROM pg_roles WHERE rolname = :role"), {"role": role}):
            op.execute(f"CREATE ROLE {role} NOLOGIN")
        if not op.get_bind().scalar(sa.text("SELECT pg_has_role(:role, 'SET')"), {"role": role}):
            op.execute(f"GRANT {role} TO CURRENT_USER")
    for table in _CLINIC_TABLES.split():
        _allow("cutis_clinic", table, "SELECT, INSERT, UPDATE, DELETE", f"clinic_id = {_THIS_CLINIC}")
    _allow("cutis_clinic", "clinics", "SELECT, UPDATE (classify)", f"id = {_THIS_CLINIC}")
    _allow("cutis_clinic", "users", "SELECT (id, clinic_id, login, role, active)", f"clinic_id = {_THIS_CLINIC}")
    for table in ("clinics", "users", "api_tokens"):
        _allow("cutis_dispatcher", table, "SELECT, INSERT, UPDATE", "true")
    visible = "id, clinic_id, image_id, stage, pack, token, lease_until, alone, failures"
    _allow("cutis_dispatcher", "jobs", f"SELECT ({visible}), UPDATE (token, lease_until, alone, failures)", "true")


def _allow(role: str, table: str, privileges: str, rows: str) -> None:
    op.execute(f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY")
    op.execute(f"GRANT {privileges} ON {table} TO {role}")
    op.execute(f"CREATE POLICY {role}_rows ON {table} TO {role} USING ({rows})")


def _id() -> sa.Column[int]:
    return sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False)


def _clinic_id() -> sa.Column[int]:
    return sa.Column("clinic_id", sa.BigInteger(), nullable=False)


def _now(name: str) -> sa.Column[datetime.datetime]:
    return sa.Column(name, sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False)


def _create_tables() -> None:
    op.create_table(
        "clinics",
        _id(),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("classify", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        _now("last_served_at"),
        _now("created_at"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name"),
    )
    op.create_table(
        "contents",
        _clinic_id(),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["clinic_id"], ["clinics.id"]),
        sa.PrimaryKeyConstraint("clinic_id", "sha256"),
    )
    op.create_table(
        "devices",
        _id(),
        _clinic_id(),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("width", sa.Integer(), nullable=False),
        sa.Column("height", sa.Integer(), nullable=False),
        sa.Column("mm_per_pixel", sa.Double(), nullable=False),
        _now("created_at"),
        sa.ForeignKeyConstraint(["clinic_id"], ["clinics.id"]),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("clinic_id", "id"),
    )
    op.create_index("devices_name_unique", "devices", ["clinic_id", sa.literal_column("lower(name)")], unique=True)
    op.create_table(
        "patients",
        _id(),
        _clinic_id(),
        sa.Column("code", sa.Text(), nullable=False),
        sa.Column("research_consent", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        _now("created_at"),
        sa.ForeignKeyConstraint(["clinic_id"], ["clinics.id"]),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("clinic_id", "code"),
        sa.UniqueConstraint("clinic_id", "id"),
    )
    op.create_table(
        "users",
        _id(),
        _clinic_id(),
        sa.Column("login", sa.Text(), nullable=False),
        sa.Column("password_hash", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("active", sa.Boolean(), server_default=sa.text("true"), nullable=False),
        _now("created_at"),
        sa.CheckConstraint("role IN ('read-only', 'clinician', 'administrator')", name=op.f("users_known_role")),
        sa.ForeignKeyConstraint(["clinic_id"], ["clinics.id"]),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("clinic_id", "id"),
        sa.UniqueConstraint("login"),
    )
    op.create_table(
        "api_tokens",
        _id(),
        _clinic_id(),
        sa.Column("user_id", sa.BigInteger(), nullable=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("revoked_at", sa.DateTime(timezone=True), nullable=True),
        _now("created_at"),
        sa.ForeignKeyConstraint(["clinic_id", "user_id"], ["users.clinic_id", "users.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["clinic_id"], ["clinics.id"]),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("clinic_id", "id"),
        sa.UniqueConstraint("sha256"),
    )
    op.create_table(
        "lesions",
        _id(),
        _clinic_id(),
        sa.Column("patient_id", sa.BigInteger(), nullable=True),
        sa.Column("code", sa.Text(), nullable=False),
        _now("created_at"),
        sa.ForeignKeyConstraint(["clinic_id", "patient_id"], ["patients.clinic_id", "patients.id"]),
        sa.ForeignKeyConstraint(["clinic_id"], ["clinics.id"]),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("clinic_id", "code", "patient_id", postgresql_nulls_not_distinct=True),
        sa.UniqueConstraint("clinic_id", "id"),
    )
    op.create_table(
        "studies",
        _id(),
        _clinic_id(),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("creator_id", sa.BigInteger(), nullable=True),
        _now("created_at"),
        sa.ForeignKeyConstraint(["clinic_id", "creator_id"], ["users.clinic_id", "users.id"]),
        sa.ForeignKeyConstraint(["clinic_id"], ["clinics.id"]),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("clinic_id", "id"),
        sa.UniqueConstraint("clinic_id", "name"),
    )
    op.create_table(
        "images",
        _id(),
        _clinic_id(),
        sa.Column("study_id", sa.BigInteger(), nullable=False),
        sa.Column("file", sa.Text(collation="C"), nullable=False),
        sa.Column("sha256", sa.Text(), nullable=True),
        sa.Column("status", sa.Text(), server_default="pending", nullable=False),
        sa.Column("reason", sa.Text(), server_default="", nullable=False),
        sa.Column("width_px", sa.Integer(), nullable=True),
        sa.Column("height_px", sa.Integer(), nullable=True),
        sa.Column("patient_id", sa.BigInteger(), nullable=True),
        sa.Column("lesion_id", sa.BigInteger(), nullable=True),
        sa.Column("date", sa.Date(), nullable=True),
        sa.Column("age", sa.Double(), nullable=True),
        sa.Column("sex", sa.Text(), nullable=True),
        sa.Column("site", sa.Text(), nullable=True),
        sa.Column("diagnosis", sa.Text(), nullable=True),
        sa.Column("skin_type", sa.Integer(), nullable=True),
        sa.Column("image_type", sa.Text(), nullable=True),
        sa.Column("device", sa.Text(), nullable=True),
        sa.Column("mm_per_pixel", sa.Double(), nullable=True),
        sa.Column("ruler_mm_per_pixel", sa.Double(), nullable=True),
        _now("created_at"),
        sa.CheckConstraint("status IN ('pending', 'ok', 'needs_review', 'rejected')", name=op.f("images_known_status")),
        sa.ForeignKeyConstraint(["clinic_id", "lesion_id"], ["lesions.clinic_id", "lesions.id"]),
        sa.ForeignKeyConstraint(["clinic_id", "patient_id"], ["patients.clinic_id", "patients.id"]),
        sa.ForeignKeyConstraint(["clinic_id", "sha256"], ["contents.clinic_id", "contents.sha256"]),
        sa.ForeignKeyConstraint(["clinic_id", "study_id"], ["studies.clinic_id", "studies.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["clinic_id"], ["clinics.id"]),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("clinic_id", "id"),
        sa.UniqueConstraint("clinic_id", "study_id", "file"),
    )
    op.create_index(
        op.f("images_clinic_id_study_id_status_index"), "images", ["clinic_id", "study_id", "status"], unique=False
    )
    op.create_index(op.f("images_lesion_id_index"), "images", ["lesion_id"], unique=False)
    op.create_index(op.f("images_patient_id_index"), "images", ["patient_id"], unique=False)
    op.create_index(op.f("images_sha256_study_id_file_index"), "images", ["sha256", "study_id", "file"], unique=False)
    op.create_table(
        "image_extras",
        _clinic_id(),
        sa.Column("image_id", sa.BigInteger(), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["clinic_id", "image_id"], ["images.clinic_id", "images.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["clinic_id"], ["clinics.id"]),
        sa.PrimaryKeyConstraint("image_id", "title"),
    )
    op.create_table(
        "jobs",
        _id(),
        _clinic_id(),
        sa.Column("image_id", sa.BigInteger(), nullable=False),
        sa.Column("stage", sa.Text(), nullable=False),
        sa.Column("token", sa.Uuid(), nullable=True),
        _now("lease_until"),
        sa.Column("alone", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("failures", sa.Integer(), server_default="0", nullable=False),
        sa.Column("pack", sa.Uuid(), nullable=True),
        sa.Column("outputs", sa.LargeBinary(), nullable=True),
        _now("created_at"),
        sa.CheckConstraint("stage IN ('prepare', 'segment', 'measure', 'remeasure')", name=op.f("jobs_known_stage")),
        sa.ForeignKeyConstraint(["clinic_id", "image_id"], ["images.clinic_id", "images.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["clinic_id"], ["clinics.id"]),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("clinic_id", "id"),
        sa.UniqueConstraint("image_id"),
    )
    op.create_index(op.f("jobs_clinic_id_stage_id_index"), "jobs", ["clinic_id", "stage", "id"], unique=False)
    op.create_index("jobs_pack", "jobs", ["pack"], unique=False, postgresql_where=sa.text("pack IS NOT NULL"))
    op.create_index("jobs_token", "jobs", ["token"], unique=False, postgresql_where=sa.text("token IS NOT NULL"))
    op.create_table(
        "masks",
        _id(),
        _clinic_id(),
        sa.Column("image_id", sa.BigInteger(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("is_current", sa.Boolean(), server_default=sa.text("true"), nullable=False),
        sa.Column("concerns", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.Column("png", sa.LargeBinary(), nullable=False),
        sa.Column("model", sa.Text(), nullable=True),
        sa.Column("author_id", sa.BigInteger(), nullable=True),
        sa.Column("confidence", sa.Double(), nullable=True),
        _now("created_at"),
        sa.CheckConstraint("(model IS NULL) <> (author_id IS NULL)", name=op.f("masks_one_maker")),
        sa.ForeignKeyConstraint(["clinic_id", "author_id"], ["users.clinic_id", "users.id"]),
        sa.ForeignKeyConstraint(["clinic_id", "image_id"], ["images.clinic_id", "images.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["clinic_id"], ["clinics.id"]),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("clinic_id", "id"),
        sa.UniqueConstraint("image_id", "version"),
    )
    op.create_index("masks_current", "masks", ["image_id"], unique=True, postgresql_where=sa.text("is_current"))
    op.create_table(
        "estimates",
        _id(),
        _clinic_id(),
        sa.Column("mask_id", sa.BigInteger(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("p_mel", sa.Double(), nullable=False),
        sa.Column("p_nv", sa.Double(), nullable=False),
        sa.Column("p_bcc", sa.Double(), nullable=False),
        sa.Column("p_akiec", sa.Double(), nullable=False),
        sa.Column("p_bkl", sa.Double(), nullable=False),
        sa.Column("p_df", sa.Double(), nullable=False),
        sa.Column("p_vasc", sa.Double(), nullable=False),
        sa.Column("heat_map", postgresql.ARRAY(sa.Double(), dimensions=2), nullable=False),
        _now("created_at"),
        sa.ForeignKeyConstraint(["clinic_id", "mask_id"], ["masks.clinic_id", "masks.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["clinic_id"], ["clinics.id"]),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("clinic_id", "id"),
        sa.UniqueConstraint("mask_id"),
    )
    op.create_table(
        "measurements",
        _id(),
        _clinic_id(),
        sa.Column("image_id", sa.BigInteger(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("is_current", sa.Boolean(), server_default=sa.text("true"), nullable=False),
        sa.Column("concerns", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.Column("mask_id", sa.BigInteger(), nullable=False),
        sa.Column("feature_version", sa.Integer(), nullable=False),
        sa.Column("mm_per_pixel", sa.Double(), nullable=True),
        sa.Column("calibration", sa.Text(), nullable=True),
        *(sa.Column(name, sa.Double()) for name in _FEATURES.split()),
        _now("created_at"),
        sa.ForeignKeyConstraint(["clinic_id", "image_id"], ["images.clinic_id", "images.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["clinic_id", "mask_id"], ["masks.clinic_id", "masks.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["clinic_id"], ["clinics.id"]),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("clinic_id", "id"),
        sa.UniqueConstraint("image_id", "version"),
    )
    op.create_index(
        "measurements_current", "measurements", ["image_id"], unique=True, postgresql_where=sa.text("is_current")
    )
    op.create_index(op.f("measurements_mask_id_index"), "measurements", ["mask_id"], unique=False)
    op.create_table(
        "stolz_entries",
        _id(),
        _clinic_id(),
        sa.Column("mask_id", sa.BigInteger(), nullable=False),
        sa.Column("clinician_id", sa.BigInteger(), nullable=True),
        sa.Column("asymmetry", sa.Integer(), nullable=False),
        sa.Column("border", sa.Integer(), nullable=False),
        sa.Column("colours", sa.Integer(), nullable=False),
        sa.Column("structures", postgresql.ARRAY(sa.Text()), nullable=False),
        _now("created_at"),
        sa.ForeignKeyConstraint(["clinic_id", "clinician_id"], ["users.clinic_id", "users.id"]),
        sa.ForeignKeyConstraint(["clinic_id", "mask_id"], ["masks.clinic_id", "masks.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["clinic_id"], ["clinics.id"]),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("clinic_id", "id"),
    )
    op.create_index(op.f("stolz_entries_mask_id_index"), "stolz_entries", ["mask_id"], unique=False)
