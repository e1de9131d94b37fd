"""What the HTTP clients and servers share."""
