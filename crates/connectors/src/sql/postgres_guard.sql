-- Runs a statement with the rights of the function's owner. Inside such a function the server
-- refuses every change of role, so the statement cannot step back up to the login's.
CREATE FUNCTION pg_temp.windlass_query(statement text, most bigint) RETURNS SETOF text
LANGUAGE plpgsql SECURITY DEFINER AS $$
DECLARE
    found_row record;
BEGIN
    FOR found_row IN EXECUTE statement LOOP
        RETURN NEXT found_row::text;
        most := most - 1;
        EXIT WHEN most <= 0;
    END LOOP;
END $$
