//! SQL, HTTP and MCP tools for Windlass.
