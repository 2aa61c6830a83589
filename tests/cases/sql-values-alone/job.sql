VALUES (1, 'one'), (1, 'one'), (2, CAST(NULL AS STRING));
