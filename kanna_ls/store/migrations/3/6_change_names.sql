UPDATE changes SET body = replace(replace(
    body, '"untold":', '"model_not_notified":'), '"carried":', '"awaits_base":');
ALTER TABLE changes RENAME COLUMN untold TO model_not_notified;
ALTER TABLE changes RENAME COLUMN carried TO awaits_base;

UPDATE moves SET body = replace(body, '"stage":', '"folder":');
ALTER TABLE moves RENAME COLUMN stage TO folder;
ALTER TABLE moves RENAME TO apply_journals;
