"""Groups a tenant's memories into topics whose numbers stay put as more arrive."""

from memsync_pipeline.enrich.topics.assignment import TopicText, TopicUpdate, assign_topics, without_content

__all__ = ["TopicText", "TopicUpdate", "assign_topics", "without_content"]
