"""From opened tables to stored records, and on to arrays."""
