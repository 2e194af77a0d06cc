from . import outputs, runtime, start, timelines, visualization, weak_prior
from .refinement import RefinementHook
