"""Who is calling: project Bearer tokens and OAuth 2.1, behind one provider."""
