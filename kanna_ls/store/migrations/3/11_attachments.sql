-- What a user attached stays with their message, so that it can be sent again.
DROP TRIGGER attachments_used;
DROP TRIGGER attachments_orphaned;
DELETE FROM attachments WHERE entry_id NOT IN (SELECT id FROM entries);
CREATE TRIGGER attachments_used AFTER UPDATE ON entries
    WHEN new.kind = 'user' AND NOT new.unfinished AND json_extract(new.body, '$.origin') = 'run'
    BEGIN DELETE FROM attachments WHERE entry_id = new.id; END;
CREATE TRIGGER attachments_orphaned AFTER DELETE ON entries WHEN old.kind = 'user'
    BEGIN DELETE FROM attachments WHERE entry_id = old.id; END;
