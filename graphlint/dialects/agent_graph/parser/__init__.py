"""From a document to records: schema checks, the star form and the flow form."""
