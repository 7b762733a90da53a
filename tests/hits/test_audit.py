"""Tests of the audit log's stored format."""

from geobaseline.hits import audit
from geobaseline.hits.audit import AuditAction


def test_audit_actions_keep_stored_values():
    stored_values = {
        *("qualify", "disqualify", "block", "unblock", "exclude", "restore", "withdraw"),
        *("change role", "fix position", "withdraw item", "reinstate item", "choose qualification"),
        *("launch", "extend", "add", "change caps", "open", "paused", "closed"),
        *("budget", "compensate"),
    }

    assert stored_values <= set(AuditAction)


def test_record_action_stores_value_and_detail(database_backend, study):
    with study.database.begin_write() as connection:
        audit.record_action(connection, 1, AuditAction.FIX_COORDINATES)
        audit.record_action(connection, 2, AuditAction.COMPENSATE_WORKER, detail="USD 1.50")
        actions = [entry.action for entry in audit.list_entries(connection)]

    assert actions == ["compensate USD 1.50", "fix position"]
